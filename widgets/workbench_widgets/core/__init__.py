"""What all views are built from: live updates, HTML, colours and static snapshots."""
