"""The proof that moorage answers as Kubernetes does: real binaries, recorded cases, and the tools that compare."""
