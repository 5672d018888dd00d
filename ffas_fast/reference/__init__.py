"""A straightforward reference implementation of each kernel, for tests and readers. None imports a kernel."""
