// Runs a model that has one input and one output, from C++.
#include <iostream>
#include <kiln/kiln.hpp>

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "Usage: run_cpp MODEL INPUT.npy OUTPUT.npy\n";
    return 2;
  }
  try {
    const auto engine = kiln::Engine::load(argv[1]);
    engine.run({kiln::Tensor::load(argv[2])}).at(0).save(argv[3]);
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
