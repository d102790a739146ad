"""The engine inside other runtimes. Each adapter needs its own runtime, and `import gemm` imports none."""
