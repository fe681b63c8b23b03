#include "app/program.h"

int main(int argc, char** argv) {
  return voxwarp::run_program({argv, argv + argc}, voxwarp::version_text());
}
