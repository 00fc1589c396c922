"""Skills: folders of instructions, and perhaps code that runs in a sandbox. willdo can write its own."""
