"""The implementation, which may change in any release. docs/architecture.md is its map."""
