/* Any of QEMU's Cortex-M boards, given the addresses FLASH and RAM. */
MEMORY {
  flash (rx) : ORIGIN = FLASH, LENGTH = 512K
  ram (rw) : ORIGIN = RAM, LENGTH = 512K
}
ENTRY(reset)
SECTIONS {
  .text : {
    LONG(ORIGIN(ram) + LENGTH(ram)) /* the vector table: stack, then reset */
    LONG(reset | 1)
    *(.text* .rodata* .weights)
  } > flash
  .bss (NOLOAD) : { *(.bss* .workspace) } > ram
  /DISCARD/ : { *(.ARM.exidx*) }
}
