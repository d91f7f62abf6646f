// Package bench measures the guard beside its baselines, and tests what it costs the API server.
// docs/dev/benchmarks.md has the method and the figures. It reads Linux's process clocks and /proc.
package bench
