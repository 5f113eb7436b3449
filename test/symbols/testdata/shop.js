// Holds native memory that V8 takes for itself, and not for a Buffer.
const kept = [];

function loadOrders() {
  for (let i = 0; i < 200; i++) kept.push(new Intl.Collator("de", { numeric: i % 2 === 0 }), new Intl.DateTimeFormat("de"));
}

loadOrders();
console.log(process.pid);
