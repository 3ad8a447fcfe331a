/* Memory that both emulated boards have. There is no heap. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 512K
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 512K
}
ENTRY(reset)

SECTIONS {
  .text : {
    KEEP(*(.vectors))
    *(.text*) *(.rodata*)
    . = ALIGN(4);
    constructors_start = .;
    KEEP(*(SORT(.init_array*)))
    constructors_end = .;
  } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH

  /* The stack comes first, so an overflow faults and cannot reach the data. */
  .stack (NOLOAD) : {
    stack_bottom = .;
    . += 16K;
    stack_top = .;
  } > RAM
  .data : ALIGN(4) {
    data_start = .;
    *(.data*)
    . = ALIGN(4);
    data_end = .;
  } > RAM AT > FLASH
  data_image = LOADADDR(.data);
  .bss (NOLOAD) : {
    *(.bss*) *(COMMON)
    . = ALIGN(4);
    bss_end = .;
  } > RAM
}
