"""Instructions, flash and RAM of int8 networks on microcontrollers, under QEMU."""
