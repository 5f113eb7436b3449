/* Brings the Node agent into a process that is Node. */
#pragma once

/* Must run after libc is set up, and before main. */
void prepare_node(char **arguments);
