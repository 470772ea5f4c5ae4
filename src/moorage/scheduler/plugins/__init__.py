"""The default plugins that need nothing but nodes and pods."""
