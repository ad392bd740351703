"""The live explorer. `laboratory` simulates and fits, `view` draws, and `server` joins them to a browser."""
