"""The server and the page of `fuzzylang view`. It calls only the public API."""
