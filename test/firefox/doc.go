// Package firefox tests memcensus on the real Firefox, and its export on the real about:memory.
package firefox
