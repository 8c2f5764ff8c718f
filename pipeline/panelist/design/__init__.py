"""Studies, instruments, personas, the grid and its rendered prompts."""
