"""Just-in-time compilation with numba: decorators, an on-disk cache and LLVM intrinsics."""
