"""File access: reading text and spreadsheets, writing atomically, the cache, and the ledger of a run."""
