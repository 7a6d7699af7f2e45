"""The jobs behind the commands: each takes paths and returns a result that holds findings."""
