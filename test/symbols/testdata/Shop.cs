// Holds 32 MiB of native memory.
using System;
using System.Runtime.InteropServices;

namespace Shop;

static class Orders
{
    static void Load()
    {
        for (int i = 0; i < 32; i++) Marshal.AllocHGlobal(1 << 20);
    }

    static void Main()
    {
        Load();
        Console.WriteLine(Environment.ProcessId);
    }
}
