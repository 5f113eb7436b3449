// Package agent admits the connections of the agents that run inside JVMs and Node processes.
package agent
