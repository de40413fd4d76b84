"""The `nodereg` command: absl flags in, one library call, output out."""
