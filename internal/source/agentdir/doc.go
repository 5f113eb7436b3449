// Package agentdir keeps on disk the agents that targets load.
package agentdir
