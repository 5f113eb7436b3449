// Package packages installs memcensus as a user would, and runs it outside the checkout.
package packages
