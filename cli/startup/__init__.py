"""Put on the path of a script that `steplens exec` runs, for its `sitecustomize`."""
