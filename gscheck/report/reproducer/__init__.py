"""A reproducer: a folder with a failing call, a script that makes it without gscheck, and the text for an issue."""
