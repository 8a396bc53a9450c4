"""Everything that knows Slicer. `scene` needs only MRML; `panels` and `application` need Qt and the application."""
