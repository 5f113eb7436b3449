// Package fleet tests storage in, and questions to, a real ClickHouse.
package fleet
