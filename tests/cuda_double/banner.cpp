// Linked into voxwarp-simulated alone.
#include <cstdio>

namespace {

[[gnu::constructor]] void say_that_the_gpus_are_simulated() {
  std::fputs("note: this program's GPUs are simulated on the CPU; nothing here is a GPU result\n",
             stderr);
}

}  // namespace
