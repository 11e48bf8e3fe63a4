"""One description of each table and section, whatever the format of the output."""
