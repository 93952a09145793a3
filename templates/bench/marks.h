/* Marks for the recorder: hints that no core defines, so they do nothing on hardware.
 * Each opens a function, because the recorder looks only at the first instruction of a block. */
void mark_section(void) __asm__("acl_gen_mark_section");
void mark_pause(void) __asm__("acl_gen_mark_pause");

#if defined(__thumb__)
#define HINT(number) ".inst 0xe320f000 + " #number "\nbx lr\n.thumb"
#define MODE ".arm\n"
#elif defined(__arm__)
#define HINT(number) ".inst 0xe320f000 + " #number "\nbx lr"
#define MODE ""
#else
#define HINT(number) "hint #" #number "\nret"
#define MODE ""
#endif
#define MARK(name, number) \
  __asm__(".pushsection .text\n" MODE ".p2align 2\n.global " name "\n.type " name ", %function\n" \
          name ": " HINT(number) "\n.popsection")
MARK("acl_gen_mark_section", 124);
MARK("acl_gen_mark_pause", 125);
