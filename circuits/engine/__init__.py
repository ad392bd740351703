"""The fused engine: one compiled loop, generated from a Brian2 network.

`brian` reads the network into a `program`; `precision` decides what may be float32; `kernels` and
`translation` write its source over `lanes`, `functions` and `noise`; `compiler` caches that; `memory` lays
out the data, with `wiring` for synapses; `simulator` runs it.
"""
