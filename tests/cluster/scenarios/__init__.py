"""The scenarios. The runner finds every module here."""
