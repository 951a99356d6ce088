"""What every worker does, whatever its job."""
