/* Marks for the recorder: hints that no core defines, so they do nothing on hardware.
 * Each opens a function, because the recorder looks only at the first instruction of a block. */
void mark_section(void) __asm__("acl_gen_mark_section");
void mark_pause(void) __asm__("acl_gen_mark_pause");

#define MARK(name, number) \
  __asm__(".pushsection .text\n.p2align 2\n.global " name "\n.type " name ", %function\n" \
          name ": hint #" #number "\nret\n.popsection")
MARK("acl_gen_mark_section", 124);
MARK("acl_gen_mark_pause", 125);
