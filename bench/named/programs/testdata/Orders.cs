// Holds about 250 MiB of objects, says "ready", and waits for standard input to close.
var orders = new System.Collections.Generic.Dictionary<int, long[]>();
for (int id = 0; id < 220_000; id++)
{
    orders[id] = new long[128];
    System.Array.Fill(orders[id], id);
}
System.Console.WriteLine("ready");
System.Console.ReadLine();
System.Console.WriteLine(orders.Count);
