#include <map>
#include <string>
#include <vector>

namespace shop {
template <typename Item> struct Cart {
  std::map<std::string, std::vector<Item>> items;
  __attribute__((noinline)) void add(const char *name, Item item) { items[name].push_back(item); }
};
}  // namespace shop

int main(int argc, char **argv) {
  shop::Cart<long> cart;
  for (int i = 0; i < argc; i++) cart.add(argv[i], i);
  return cart.items.size();
}
