<?php
// Holds about 250 MiB of arrays, says "ready", and waits for standard input to close.
$orders = [];
for ($id = 0; $id < 400000; $id++) {
    $orders[] = ["id" => $id, "note" => str_repeat("x", 200) . $id];
}
echo "ready\n";
fgets(STDIN);
