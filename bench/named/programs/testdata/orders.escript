%% Holds about 250 MiB in a table, says "ready", and waits for standard input to close.
-mode(compile).

main(_) ->
    Orders = ets:new(orders, []),
    lists:foreach(fun(Id) -> ets:insert(Orders, {Id, lists:seq(1, 30)}) end, lists:seq(1, 400000)),
    io:format("ready~n"),
    io:get_line("").
