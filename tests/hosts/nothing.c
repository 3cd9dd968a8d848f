/* A program whose only trait is how it is linked. */
int main(void)
{
    return 0;
}
