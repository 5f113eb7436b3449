// Holds about 250 MiB in two containers, says "ready", and waits for standard input to close.
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace shop {

struct Order {
  std::string note;
  std::vector<int> items;
};

using Orders = std::unordered_map<int, std::shared_ptr<Order>>;

Orders load_orders() {
  Orders orders;
  for (int id = 0; id < 300000; id++)
    orders.emplace(id, std::make_shared<Order>(Order{std::string(300, 'x'), std::vector<int>(50, id)}));
  return orders;
}

std::map<int, std::vector<long>> build_index() {
  std::map<int, std::vector<long>> index;
  for (long i = 0; i < 6000000; i++) index[i % 1500].push_back(i);
  return index;
}

}  // namespace shop

int main() {
  auto orders = shop::load_orders();
  auto index = shop::build_index();
  std::cout << "ready" << std::endl;
  std::cin.get();
  std::cout << orders[1]->note.size() + index.size() << std::endl;
}
