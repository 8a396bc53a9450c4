"""The sections of the module panel: thin views of the logic in `scene`."""
