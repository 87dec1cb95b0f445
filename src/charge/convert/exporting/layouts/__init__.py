"""Each layout is a module here with `plan(job) -> Plan`, and a line in `convert/export_formats.py`."""
