"""The behaviour of the module, on an MRML scene that is passed in. Nothing here imports Qt."""
