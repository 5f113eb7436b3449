// Package linux follows a group of processes and reads what Linux knows about
// their memory. It only reads /proc: nothing here enters, traces or signals a
// process.
//
// There are three depths. A poll asks each process for its CPU time, and reads
// the counters of those that ran. A light dump adds the totals of smaps_rollup
// and the shared-memory objects. A detailed dump adds every mapping.
package linux
