// A layer as neon_peers.py writes it into a folder, and the measuring of one call.
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "marks.h"

struct Operand {
  std::string type;
  std::vector<size_t> shape;
  std::vector<float> scales;
  int zero_point = 0;
  size_t bytes = 0;
  char *data = nullptr;

  template <class T> T *as() const { return reinterpret_cast<T *>(data); }
};

template <class T> std::istream &operator>>(std::istream &text, std::vector<T> &items) {
  size_t count = 0;
  text >> count;
  items.resize(count);
  for (T &item : items) text >> item;
  return text;
}

inline std::istream &operator>>(std::istream &text, Operand &operand) {
  return text >> operand.type >> operand.shape >> operand.scales >> operand.zero_point >> operand.bytes;
}

// XNNPACK reads a little past the end of its tensors.
inline char *allocate(size_t bytes) { return static_cast<char *>(std::aligned_alloc(64, bytes / 64 * 64 + 128)); }

struct Layer {
  std::string folder, kind;
  size_t size, stride;
  std::vector<Operand> operands;  // the last is the result

  explicit Layer(const std::string &folder) : folder(folder) {
    std::ifstream(folder + "/layer.txt") >> kind >> size >> stride >> operands;
    std::ifstream data(folder + "/operands.bin", std::ios::binary);
    for (Operand &operand : operands) data.read(operand.data = allocate(operand.bytes), operand.bytes);
  }

  const Operand &result() const { return operands.back(); }
  bool is_quantized() const { return result().type == "int8"; }

  // Of "same" padding, along one axis of the input.
  unsigned padding(size_t axis) const {
    const unsigned reach = (result().shape[axis] - 1) * stride + size, extent = operands[0].shape[axis];
    return reach > extent ? reach - extent : 0;
  }
  unsigned before(size_t axis) const { return padding(axis) / 2; }
  unsigned after(size_t axis) const { return padding(axis) - before(axis); }

  // The first calls pack weights and bind symbols.
  template <class Call> void measure(Call call) const {
    call();
    call();
    mark_section();
    call();
    mark_pause();
    std::ofstream(folder + "/result.bin", std::ios::binary).write(result().data, result().bytes);
  }
};
