/* Otherwise the libraries would call our instrumented copies of the templates that they share with
   us, and their own data would seem to race. */
{
  local: _ZN4absl*; _ZNK4absl*; _ZN4grpc*; _ZNK4grpc*; _ZN6google*; _ZNK6google*;
         _ZNSt*; _ZNKSt*; _ZSt*;
};
