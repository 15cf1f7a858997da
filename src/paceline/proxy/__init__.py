"""The recording proxy: forwarding, usage on the wire and the journal's writer."""
