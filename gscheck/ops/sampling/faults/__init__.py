"""The faults that any sampling operator can have. `simulator` says what a fault may change."""
