"""`make bench`: the time and memory of every command, beside its peers."""
