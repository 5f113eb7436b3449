#include <memory>
#include <string>
#include <vector>

auto *orders = new std::vector<std::shared_ptr<std::string>>;

void load_orders() {
  for (int i = 0; i < 100000; i++) orders->push_back(std::make_shared<std::string>(300, 'x'));
}

int main() { load_orders(); }
