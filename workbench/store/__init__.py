"""The home folder, safe writing of files, checksums, and the upgrade of stored formats."""
