//! The only code that reads files and archives.
