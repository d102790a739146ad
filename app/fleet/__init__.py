"""Jobs that run on other machines.

The service's database alone says which jobs exist and how they ended. The broker only carries messages, and may lose
any of them: the dispatcher sends again whatever no worker holds, and stores the first outcome that it sees.
"""
