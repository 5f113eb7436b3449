# Holds about 230 MiB of small objects, says "ready", and waits for standard input to close.
Order = Struct.new(:id, :note, :items)
orders = Array.new(1_800_000) { |id| Order.new(id, "order #{id}", [id, id]) }
puts "ready"
$stdout.flush
$stdin.read
puts orders.size
