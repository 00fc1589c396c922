"""willdo beside its peers, all talking to one scripted model on loopback."""
