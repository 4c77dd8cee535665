/* A small part of an MPS2 or MPS3 board. Code and weights stay in flash. */
MEMORY {
  flash (rx) : ORIGIN = 0x00000000, LENGTH = 32K
  ram (rw) : ORIGIN = 0x20000000, LENGTH = 10K
}
ENTRY(reset)
SECTIONS {
  .text : {
    LONG(ORIGIN(ram) + LENGTH(ram)) /* the vector table: stack, then reset */
    LONG(reset | 1)
    *(.text* .rodata*)
  } > flash
  .workspace (NOLOAD) : { *(.workspace) } > ram
  /DISCARD/ : { *(.ARM.exidx*) }
}
